"""A tool for the model and a slash command for you, both from git's log."""

import subprocess


def setup(api):
    project = api.session.project

    @api.tool(read_only=True)
    def recent_commits(count: int = 10) -> list[str]:
        """The subjects of the latest commits, newest first."""
        log = ["git", "log", "--format=%s", f"--max-count={count}"]
        return subprocess.check_output(log, cwd=project, text=True).splitlines()

    @api.command("notes", hint="[COUNT]", send=True)
    def notes(count):
        """Draft release notes"""
        subjects = "\n".join(recent_commits(int(count or 10)))
        return f"Draft release notes from these commits:\n{subjects}"
