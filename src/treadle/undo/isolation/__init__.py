"""Working in a private copy of the project, and bringing the work home.

How it works:

1. `copying` copies the project's files as they are, and puts the same bytes in a `base`.
2. In a repository the copy gets a `repository` of its own, which borrows the project's objects. So
   nothing that is done with git in the copy reaches the user's branches or stash.
3. What differs from the base is the `work`. `carrying` merges it into the project, file by file
   (`conflicts`, `renames`), and moves the base forward for each file that arrived.

`private_copy` makes, locks and removes a copy, and keeps its `origin`. What would be lost with it
is set `aside`. `isolation` is what a session uses. It does all of this on one thread.
"""
