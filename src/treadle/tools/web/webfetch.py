import asyncio

from treadle.core.errors import ToolError
from treadle.core.text import one_line
from treadle.core.tools import Call, Effects, Output, Tool
from treadle.tools.web.fetching import SIZE_LIMIT, Web, host_of

PART_LIMIT = 20_000


class WebFetch(Tool):
    """Fetch a web page as Markdown, or a PDF or text file as text. A long one comes in parts: ask
    for the next with offset. Scripts are not run."""

    parallel = True

    url: str
    offset: int = 0

    def effects(self, call: Call) -> Effects:
        return Effects(hosts=[host_of(self._address)])

    async def run(self, call: Call) -> Output:
        web, start = call.workspace.resource(Web), max(self.offset, 0)
        url, text = web.page
        if not start or url != self._address:
            text = await self._fetch(web)
            web.page = self._address, text
        if start >= len(text):
            raise ToolError(f"offset is past the end: there are {len(text):,} characters.")
        end = start + min(PART_LIMIT, call.output_limit)
        if end >= len(text):
            return Output(text[start:])
        end = text.rfind("\n", (start + end) // 2, end) + 1 or end
        first, last = (text.count("\n", 0, place) + 1 for place in (end, len(text) - 1))
        rest = f"[{len(text) - end:,} more characters, in lines {first}-{last}: offset={end}]"
        return Output(f"{text[start:end]}\n{rest}")

    @property
    def _address(self) -> str:
        return self.url.strip() if "://" in self.url else f"https://{self.url.strip()}"

    async def _fetch(self, web: Web) -> str:
        from treadle.tools.web.pages import as_text

        download = await web.get(self._address)
        text = await asyncio.to_thread(as_text, download)
        if download.status >= 300:
            raise ToolError(f"HTTP {download.status} from {download.url}: {one_line(text, 300)}")
        moved = f"[Redirected to {download.url}]\n" * (download.url != self._address)
        cut = f"\n[Only the first {SIZE_LIMIT >> 20} MB were fetched.]" * download.is_cut
        return moved + (text or "(no text; the page may need scripts)") + cut
