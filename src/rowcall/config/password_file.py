"""A password that is kept in a file, where something else may replace it at any time."""

from dataclasses import dataclass, field
from pathlib import Path

MOST_BYTES = 65_536
# A server's error may quote a password that has been replaced since it was sent.
MOST_REMEMBERED = 3


@dataclass(frozen=True)
class PasswordFile:
    path: Path
    # The last passwords that were read, which messages must not show.
    seen: list[str] = field(default_factory=list, repr=False, compare=False)

    def read(self) -> str:
        """Gives the file's text without the line break at its end, or raises an OSError.

        No message has the path, since a password may have been put there by mistake.
        """
        try:
            with self.path.open("rb") as file:
                content = file.read(MOST_BYTES + 1)
            password = content.decode("utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise OSError(f"cannot read its password_file: {error.strerror}") from None
        except UnicodeError:
            raise OSError("its password_file is not UTF-8 text") from None
        if not password or len(content) > MOST_BYTES:
            problem = f"is over the limit of {MOST_BYTES:,} bytes" if password else "is empty"
            raise OSError(f"its password_file {problem}")
        if password not in self.seen:
            self.seen[:] = [*self.seen, password][-MOST_REMEMBERED:]
        return password
