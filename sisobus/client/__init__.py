"""The Python client. The CLI and the workers use it too."""
