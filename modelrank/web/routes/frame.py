"""Serves what the frame of every page links to: the static files, and the rest of the menu."""

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from modelrank.config.errors import NotFound
from modelrank.web.assets import assets
from modelrank.web.context import PageContext
from modelrank.web.pages import page, page_router

router = page_router()


@router.get("/more")
def more(context: PageContext) -> HTMLResponse:
    return page(context, "more.html")


@router.get("/static/{name}")
def static(request: Request, name: str, v: str = "") -> Response:
    asset = assets().get(name)
    if asset is None:
        raise NotFound(f'There is no file "{name}".')
    keep = "public, max-age=31536000, immutable" if v == asset.version else "no-cache"
    headers = {"Cache-Control": keep, "ETag": f'W/"{asset.version}"', "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        headers["Content-Encoding"] = "gzip"
        return Response(asset.compressed, headers=headers, media_type=asset.media_type)
    return Response(asset.content, headers=headers, media_type=asset.media_type)
