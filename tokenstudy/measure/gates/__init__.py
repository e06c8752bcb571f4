"""The checks that can stop an arm."""
