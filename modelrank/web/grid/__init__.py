"""The site's section for the price grid, in which models predict the same crypto charts.

`modelrank.grid` defines the terms and computes the reports. `queries` caches them, `pages` and
`api` serve them as HTML and JSON, and `charts` draws them. Start with `pages.overview`.
"""
