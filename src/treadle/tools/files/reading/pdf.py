"""A PDF as text, which every model can take."""

import logging
from io import BytesIO
from pathlib import Path

from pypdf import PdfReader

from treadle.core.errors import ToolError

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It warns of each flaw that it repairs.


def pdf_text(source: Path | BytesIO, enough_lines: int) -> str:
    lines: list[str] = []
    try:
        pages = PdfReader(source).pages
        for number, page in enumerate(pages, 1):
            text = page.extract_text().strip() or "(no text; it may be a scan)"
            lines += [f"[Page {number} of {len(pages)}]", *text.split("\n")]
            if len(lines) > enough_lines and number < len(pages):
                lines.append(f"[Pages {number + 1}-{len(pages)} are left out]")
                break
    except Exception as error:  # pypdf raises anything at all on a broken file.
        raise ToolError(f"This is not a readable PDF: {error}.") from None
    return "\n".join(lines)
