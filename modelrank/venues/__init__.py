"""What is sent outside: one outbox, and a thin client for each venue."""
