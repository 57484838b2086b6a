"""What is waiting to be said to the model."""

from treadle.core.messages import Note, UserMessage


class Inbox:
    def __init__(self) -> None:
        self.notes: list[Note] = []
        self.steering: list[UserMessage] = []
        """Delivered before the next step."""
        self.follow_ups: list[UserMessage] = []
        """Delivered one at a time, each when the model would otherwise stop."""

    def take_back(self) -> list[UserMessage]:
        """The user's undelivered messages, so that an interrupt loses none of their words."""
        waiting = self.steering + self.follow_ups
        self.steering, self.follow_ups = [], []
        return waiting
