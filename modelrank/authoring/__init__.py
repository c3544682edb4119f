"""An author's loop: write a mandate, preview it, try it and compare it. None of it trades."""
