"""The pages that show the OpenAPI document. Their scripts come from this server, and not from FastAPI's CDN."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_redoc_html
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline

_STATIC = "/docs/static"


def api_with_docs(**options: Any) -> FastAPI:
    """`options` are FastAPI's."""
    api = FastAPIOffline(redoc_url=None, static_url=_STATIC, **options)

    @api.get("/redoc", include_in_schema=False)
    async def redoc(http: Request) -> HTMLResponse:
        root = http.scope.get("root_path", "")
        page = get_redoc_html(
            openapi_url=f"{root}{api.openapi_url}",
            title=api.title,
            redoc_js_url=f"{root}{_STATIC}/redoc.standalone.js",
            redoc_favicon_url=f"{root}{_STATIC}/favicon.png",
            with_google_fonts=False,
        )
        # ReDoc's script asks its makers' host for their logo, and has no option against it.
        page.headers["Content-Security-Policy"] = "img-src 'self' data:"
        return page

    return api
