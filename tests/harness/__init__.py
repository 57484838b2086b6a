"""What the tests share: a scripted model server, and ways to drive Treadle against it."""
