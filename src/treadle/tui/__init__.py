"""The front end for people. It is inline: the terminal's own scrollback holds the conversation.

`render` turns text into styled lines and `input` turns keys into text; neither does any I/O.
`device` drives prompt_toolkit. The modules here join the three to a `Session`.
"""
