"""The playground in a browser: a Starlette application over `api.playground`, and the page in `assets`."""
