"""The parts of `web.publish`, which writes the public site as static files.

To *draw* a page is to render it. Pages are drawn into a temporary *draft* folder, and moved into
place at the end. A page's *version* is a digest of the records that it shows, and an *entry*
records the file and the version that an address was given.

`publish` follows links to find the pages. It asks `versions` whether a page has changed, and has
`fetching` draw it if so. `folder` updates the published folder, and keeps the entries for next
time. Start with `publish.Publication.crawl`.
"""
