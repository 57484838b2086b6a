"""A session as a file: a page or Markdown to read, and JSON lines to go on from."""

FORMATS = {
    ".html": "html:render",
    ".htm": "html:render",
    ".md": "markdown:render",
    ".markdown": "markdown:render",
    ".jsonl": "jsonl:render",
}
"""By the file's ending, the function from a `Document` to its text."""
