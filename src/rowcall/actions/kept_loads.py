"""Keeps the loads that were logged while the audit database was down, until it takes them."""

import json
import logging
from dataclasses import asdict, replace
from datetime import date, datetime
from pathlib import Path
from uuid import uuid4

from rowcall.audit import loads
from rowcall.audit.encoding import hashed
from rowcall.audit.store import Audit
from rowcall.config.places import Place
from rowcall.config.settings import Config
from rowcall.core.model.loads import Load
from rowcall.errors import AuditError

log = logging.getLogger(__name__)
FOLDER = "rowcall-unstored"


def keep(config: Config, load: Load) -> Path:
    """Writes a load to a file of its own beside the configuration, and gives that folder."""
    folder = config.path.parent / FOLDER
    folder.mkdir(exist_ok=True)
    # It is written under another name first, so that no reader sees half a file.
    draft = folder / f"{_owner(config)}-{uuid4().hex}.tmp"
    draft.write_text(json.dumps(asdict(replace(load, reasons=dict(load.reasons))), default=str))
    draft.rename(draft.with_suffix(".json"))
    return folder


def store_kept(config: Config, audit: Audit) -> None:
    """Stores the kept loads of this project and audit database, and removes their files."""
    paths = sorted((config.path.parent / FOLDER).glob(f"{_owner(config)}-*.json"))
    if paths:
        # An outage must raise here, since the loop only logs errors, to go on after a bad load.
        with audit.read():
            pass
    for path in paths:
        try:
            load = _read(path)
            with audit.write() as tx:
                loads.add_once(tx, replace(load, table=config.present_name(load.table)))
            path.unlink()
        except FileNotFoundError:
            pass  # Another command has stored it.
        except (AuditError, OSError, ValueError, TypeError, KeyError) as error:
            log.warning("Cannot take up the kept load %s: %s", path, error)


def _read(path: Path) -> Load:
    fields = json.loads(path.read_bytes())
    day = date.fromisoformat(fields["business_date"])
    at = datetime.fromisoformat(fields["logged_at"])
    return Load(**fields | {"business_date": day, "logged_at": at})


def _owner(config: Config) -> str:
    """Gives the prefix of this project's files, since dev and production may share a folder."""
    return hashed(f"{config.project} {Place.of(config.audit)} {config.audit.schema}")[:12]
