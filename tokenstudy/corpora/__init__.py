"""Reading text and tasks, and freezing what is trained on."""
