"""What a connection's TLS options ask for together, whatever the driver."""

import os
import ssl
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rowcall.tls.options import PATHS, SYSTEM, Mode, Option, OptionError, Setting


@dataclass(frozen=True)
class Request:
    mode: Mode
    # The option that asks for most, to be named where the mode cannot be had.
    strictest: Option
    settings: dict[Setting, Option]

    @classmethod
    def of(cls, options: Sequence[Option], supported: Collection[Setting]) -> "Request":
        """Refuses options that contradict each other, lack their file, or are not `supported`."""
        strictest = max(options, key=lambda option: option.span.lowest)
        laxest = min(options, key=lambda option: option.span.highest)
        if strictest.span.lowest > laxest.span.highest:
            raise OptionError(f"{strictest.name} contradicts {laxest.name}, so one of them must go")
        mode = strictest.span.lowest
        if not any(option.span.is_choice for option in options):
            # No option chooses a mode. Any TLS option then asks for encryption, and a CA asks for
            # every check that no other option turns off.
            mode = laxest.span.highest if mode >= Mode.VERIFY_CA else Mode.REQUIRE
        settings: dict[Setting, Option] = {}
        for option in options:
            if not option.setting:
                continue
            if option.setting not in supported:
                raise OptionError(f"this database's driver has nothing like {option.name}")
            first = settings.setdefault(option.setting, option)
            if first.value != option.value:
                raise OptionError(f"{first.name} and {option.name} give two values for one setting")
            if option.setting in PATHS and (option.setting, option.value) != (Setting.CA, SYSTEM):
                _check_path(option)
        return cls(mode, strictest, settings)

    def value(self, setting: Setting) -> str | None:
        return self.settings[setting].value if setting in self.settings else None


def _check_path(option: Option) -> None:
    """Reads the file first, since libpq goes on without one that it cannot find."""
    name = option.name
    path = option.value
    if "-----BEGIN" in path or not path.isprintable():
        raise OptionError(f"{name} takes the path of a file, not its content")
    # A key's path is not shown, since someone may have pasted the key itself there.
    shown = name if option.setting is Setting.KEY else f"{name} ({os.path.abspath(path)})"
    try:
        if option.setting in (Setting.CA_FOLDER, Setting.CRL_FOLDER):
            os.listdir(path)
        elif option.setting in (Setting.CA, Setting.CRL):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        else:
            open(path, "rb").close()
    except ssl.SSLError:
        raise OptionError(f"{shown} has no certificate or revocation list in PEM format") from None
    except OSError as error:
        raise OptionError(f"{shown} cannot be read: {error.strerror}") from None
