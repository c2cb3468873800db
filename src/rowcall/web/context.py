"""What FastAPI gives a route: the service, its background work, or the page's filter."""

from typing import Annotated

from fastapi import Depends, Request

from rowcall.selection import Selection
from rowcall.service.background import Background
from rowcall.service.scheduler import Service


async def _background(request: Request) -> Background:
    background: Background = request.app.state.background
    return background


async def _service(request: Request) -> Service:
    return (await _background(request)).service


TheBackground = Annotated[Background, Depends(_background)]
TheService = Annotated[Service, Depends(_service)]


async def _filter(owner: str = "", tag: str = "") -> Selection:
    owners = [owner] if owner else []
    tags = [tag] if tag else []
    return Selection((), owners, tags)


Filter = Annotated[Selection, Depends(_filter)]
