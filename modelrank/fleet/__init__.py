"""What runs when: the durable schedule and workers, and the replay's virtual clock."""
