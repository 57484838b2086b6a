"""Thinking that a server left in the content, between the model's own tags.

- A tag counts at the start of a line, outside code and calls. One inside a sentence, or in
  quotation marks, is only quoted.
- Some templates open the thought in the prompt, so that only its end arrives. The finished reply is
  always put right. The stream is too, if such a thought was expected.
"""

import re

from treadle.core.messages import Reasoning, Text

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    "<|think|>": "<|end|>",
    "to=self<|message|>": "<|eom|>",
}
ALWAYS_THINKS = ("-r1", "qwq", "-thinking")
"""In the names of models whose templates open the thought."""
# What some families put around the answer that follows.
_ANSWER_MARKS = {
    "<|start|>assistant<|channel|>final<|message|>": "<|return|>",
    "<|start|>assistant to=user<|message|>": "<|eot|>",
    "<|begin|>assistant<|content|>": "<|end|>",
    "<|open|>response<|sep|>": "<|close|>response<|sep|>",
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
}
_STARTS = (*TAGS, *_ANSWER_MARKS)
_END = "</think>"
_LONE_ENDS = tuple(closing for closing in TAGS.values() if "think" in closing.lower())
_OPENING_QUOTE = r"[\s(][`\"'“]"


class Splitter:
    """Sorts streamed text into the thoughts at its start, and the rest."""

    def __init__(self, *, expects_unopened: bool) -> None:
        self.expects_unopened = expects_unopened
        """Whether text that starts with no tag is shown as a thought, until it proves none."""
        self.found_unopened = False
        self._untagged: list[str] = []
        self._held = self._closing = ""
        self._passed = ""
        """The last of the thought so far, which may hold a quotation mark."""
        self._has_thought = self._has_judged = self._is_answering = False

    def feed(self, text: str, *, is_last: bool) -> tuple[str, str]:
        """The new reasoning and the new answer. What may be half of a tag is held back."""
        if self._is_answering:
            return "", text
        text, self._held, thought = self._held + text, "", ""
        while not self._untagged:
            if self._closing:
                passed = self._passed
                end = _end_of_thought(passed + text, self._closing, len(passed)) - len(passed)
                if end < 0:
                    sure = len(text) if is_last else max(len(text) - len(self._closing), 0)
                    self._passed, self._held = (passed + text[:sure])[-2:], text[sure:]
                    return thought + text[:sure], ""
                thought, text = thought + text[:end], text[end + len(self._closing) :]
                self._closing, self._passed, self._has_thought = "", "", True
            start = text.lstrip()
            if opening := next(filter(start.startswith, _STARTS), None):
                text, self._closing = start.removeprefix(opening), TAGS.get(opening, "")
            elif not is_last and any(tag.startswith(start) for tag in _STARTS):
                self._held = text
                return thought, ""
            elif self._has_thought:
                self._is_answering = bool(start)
                return thought, start
            else:
                break
        return self._feed_untagged(text, is_last=is_last)

    def _feed_untagged(self, text: str, *, is_last: bool) -> tuple[str, str]:
        """Only the first closing tag is judged at once, since each look reads all the text."""
        if not is_last and (cut := text.rfind("<")) >= 0 and f"{_END}\n".startswith(text[cut:]):
            text, self._held = text[:cut], text[cut:]
        self._untagged.append(text)
        if _END in text and not self._has_judged:
            self._has_judged = True
            if _thoughts_in("".join(self._untagged), cut_off=True)[0]:
                return self._end_untagged(text, is_last=is_last)
        if not self.expects_unopened:
            return "", text
        if not is_last:
            return text, ""
        whole, self._is_answering = "".join(self._untagged), True
        thoughts, answer = _thoughts_in(whole, cut_off=False)
        self.found_unopened = bool(thoughts)
        return "", answer if thoughts else whole

    def _end_untagged(self, text: str, *, is_last: bool) -> tuple[str, str]:
        before, _, after = (text + self._held).partition(_END)
        self._untagged, self._held = [], ""
        self._has_thought = self.found_unopened = True
        thought, answer = self.feed(after, is_last=is_last)
        if self.expects_unopened:
            return before + thought, answer
        return thought, f"{before}\n\n{answer}"


def parted(part: Text, *, cut_off: bool) -> list[Text | Reasoning]:
    """The thoughts in a finished text, then the rest of it."""
    thoughts, answer = _thoughts_in(part.text, cut_off=cut_off)
    if not thoughts:
        return [part]
    if mark := next(filter(answer.startswith, _ANSWER_MARKS), None):
        answer = answer.removeprefix(mark).replace(_ANSWER_MARKS[mark], "", 1)
    reasoning = "\n".join(thoughts).strip()
    return [*([Reasoning(reasoning)] if reasoning else []), Text(answer.strip(), part.native)]


def _end_of_thought(text: str, closing: str, start: int) -> int:
    """Where `closing` next stands unquoted, or -1."""
    end = text.find(closing, start)
    while end >= 2 and re.match(_OPENING_QUOTE, text[end - 2 : end]):
        end = text.find(closing, end + 1)
    return end


def _thoughts_in(text: str, *, cut_off: bool) -> tuple[list[str], str]:
    """Each thought, and the text that is left."""
    if not any(tag in text for tag in (*TAGS, *_LONE_ENDS)):
        return [], text
    from treadle.wire import spans

    openings, ends = ("|".join(map(re.escape, tags)) for tags in (TAGS, _LONE_ENDS))
    scanner = re.compile(
        rf"(?ms)(?:^|(?<=[>\]▷]))[ \t]*(?P<opening>{openings})"
        rf"|{spans.code(text)}|{spans.values(text)}"
        rf"|(?P<quoted>{openings})"
        rf"|(?P<end>(?:(?<![ \t\"'(“])|(?<=[.!?] ))(?:{ends})|{_END}(?=\n\n))"
    )
    thoughts, kept, start, position, may_end = list[str](), "", 0, 0, True
    while found := scanner.search(text, position):
        position = found.end()
        if opening := found["opening"]:
            end = _end_of_thought(text, TAGS[opening], position)
            if end < 0 and not cut_off and re.match(r" [^<]*\Z", text[position:]):
                break  # A sentence about the tag.
            kept += text[start : found.start()]
            thoughts.append(text[position : end if end >= 0 else None])
            start = position = end + len(TAGS[opening]) if end >= 0 else len(text)
        elif found["end"] and may_end:
            thoughts.append(text[: found.start()])
            start = position
        may_end &= not (opening or found["quoted"] or found["end"])
    return thoughts, (kept + text[start:]).strip()
