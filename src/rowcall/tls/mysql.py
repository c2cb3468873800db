"""TLS for PyMySQL. Given an SSLContext, it uses that as it is, and refuses a server without TLS."""

import inspect
import os
import ssl
from collections.abc import Mapping
from typing import Any

from sqlalchemy import URL

from rowcall.tls import options
from rowcall.tls.options import SYSTEM, Mode, OptionError, Setting
from rowcall.tls.request import Request

SUPPORTED = set(Setting) - {Setting.CRL_FOLDER}


def driver_arguments(url: URL, connect_args: Mapping[str, Any]) -> dict[str, Any]:
    arguments = {**url.query, **connect_args}
    _refuse_unknown(arguments)
    given = options.read(url.query, connect_args, _option_file(arguments))
    if not given:
        return {}
    request = Request.of(given, SUPPORTED)
    # With neither of these, PyMySQL encrypts where the server can.
    return {
        "ssl": _context(request) if request.mode >= Mode.REQUIRE else None,
        "ssl_disabled": request.mode is Mode.DISABLE,
    }


def _refuse_unknown(arguments: Mapping[str, Any]) -> None:
    from pymysql.connections import Connection

    # SQLAlchemy keeps `plugin` for itself.
    taken = {*inspect.signature(Connection).parameters, "plugin"}
    for name in arguments:
        if name not in taken and not options.is_known(name):
            raise options.unknown(name)


def _option_file(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Gives the TLS options in the my.cnf that is named. PyMySQL itself skips `ssl-mode` there."""
    import configparser

    from pymysql.optionfile import Parser

    path = arguments.get("read_default_file")
    group = arguments.get("read_default_group")
    if not path and not group:
        return {}
    parser = Parser()
    group = group or "client"
    try:
        found = parser.read(os.path.expanduser(path or "/etc/my.cnf"))
    except (configparser.Error, UnicodeError):  # Its message would quote a line of the file.
        raise OptionError("read_default_file is not an option file that PyMySQL can read") from None
    if path and not found:
        raise OptionError(f"read_default_file ({path}) cannot be read")
    lines = dict(parser.items(group)) if parser.has_section(group) else {}
    names = [name for name in lines if "ssl" in name or "tls" in name]
    if unknown := [name for name in names if not options.is_known(name)]:
        raise options.unknown(unknown[0])
    # A name on a line by itself turns that option on.
    return {name: "true" if lines[name] is None else parser.get(group, name) for name in names}


def _context(request: Request) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = request.mode is Mode.VERIFY_FULL
    if request.mode >= Mode.VERIFY_CA:
        _trust(context, request)
    else:
        context.verify_mode = ssl.CERT_NONE
    _identify(context, request)
    if version := request.value(Setting.OLDEST_VERSION):
        context.minimum_version = max(context.minimum_version, _version(version))
    if version := request.value(Setting.NEWEST_VERSION):
        context.maximum_version = _version(version)
    if ciphers := request.settings.get(Setting.CIPHERS):
        try:
            context.set_ciphers(ciphers.value)
        except ssl.SSLError:
            raise OptionError(f"{ciphers.name} names no cipher of TLS 1.2") from None
    return context


def _trust(context: ssl.SSLContext, request: Request) -> None:
    ca = request.value(Setting.CA)
    folder = request.value(Setting.CA_FOLDER)
    # The CA that is named need not be a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if ca == SYSTEM or not (ca or folder):
        context.load_default_certs()
    elif ca:
        context.load_verify_locations(ca)
    if folder:
        context.load_verify_locations(capath=folder)
    if revoked := request.value(Setting.CRL):
        context.load_verify_locations(revoked)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF


def _identify(context: ssl.SSLContext, request: Request) -> None:
    """Loads the client's own certificate."""
    parts = Setting.CERTIFICATE, Setting.KEY, Setting.KEY_PASSWORD
    names = " and ".join(request.settings[part].name for part in parts if part in request.settings)
    if not names:
        return
    certificate, key, password = map(request.value, parts)
    if not certificate:
        raise OptionError(f"{names} cannot be used without ssl_cert")
    try:
        # Given None for a password, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(certificate, key, password or "")
    except ssl.SSLError:
        raise OptionError(
            f"{names} must give a PEM certificate, its own key and, if that is encrypted, "
            "the right ssl_key_password"
        ) from None


def _version(name: str) -> ssl.TLSVersion:
    return ssl.TLSVersion[name.replace(".", "_")]
