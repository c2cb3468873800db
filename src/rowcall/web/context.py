"""FastAPI dependencies that give a route the running service or its background work."""

from typing import Annotated

from fastapi import Depends, Request

from rowcall.service.background import Background
from rowcall.service.scheduler import Service


async def _background(request: Request) -> Background:
    background: Background = request.app.state.background
    return background


async def _service(request: Request) -> Service:
    return (await _background(request)).service


TheBackground = Annotated[Background, Depends(_background)]
TheService = Annotated[Service, Depends(_service)]
