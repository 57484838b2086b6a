"""The one HTTP client: streaming, kept alive, and cancelled by cancelling its task."""
