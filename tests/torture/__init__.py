"""Replies go through real workers to misbehaving receivers, while workers and PostgreSQL are killed.

`script` plans the replies and `people` act them out. `mail` and `webhooks` receive them, behind a `door` that deals
`faults`. `inbox` has mail come the other way. `killer` kills, `rig` runs it all, `verdict` counts and `report` prints.
docs/torture.md has the method.
"""
