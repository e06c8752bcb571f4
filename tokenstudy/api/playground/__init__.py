"""What the playground shows, as plain data. `web` puts it on a page."""
