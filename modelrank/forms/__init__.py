"""The form of an answer: its schema, its reader and its repair."""
