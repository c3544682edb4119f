"""The site's section for the catalyst arena, in which models predict the same scheduled events.

`modelrank.arena` defines the terms and computes the results. `queries` loads and caches them,
`pages` and `api` serve them as HTML and JSON, and `charts` draws them. Start with `pages.board`.
"""
