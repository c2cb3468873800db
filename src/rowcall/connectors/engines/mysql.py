"""MySQL and MariaDB, through PyMySQL."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from pymysql import MySQLError
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.cursors import DictCursor, SSCursor

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import LOCK_SECONDS, Fault, Rows
from rowcall.connectors.engines.base.spelling import PRIME, Expression, cube_of_remainder
from rowcall.connectors.relations import FLOATS, NUMBERS, Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION, CONNECT_SECONDS, sever

KINDS = {
    "date": Kind.DATE,
    "datetime": Kind.TIMESTAMP,
    # The session's zone is UTC, so these are read and compared in UTC.
    "timestamp": Kind.INSTANT,
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint", "year"), Kind.INTEGER),
    "bit": Kind.INTEGER,
    "decimal": Kind.DECIMAL,
    "float": Kind.FLOAT32,
    "double": Kind.FLOAT,
    **dict.fromkeys(("char", "varchar", "enum", "set", "uuid"), Kind.TEXT),
    **dict.fromkeys(("tinytext", "text", "mediumtext", "longtext"), Kind.TEXT),
}
FIELD_TYPES = {
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.DATETIME: "datetime",
    FIELD_TYPE.TIMESTAMP: "timestamp",
    FIELD_TYPE.TINY: "tinyint",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.NEWDECIMAL: "decimal",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.DOUBLE: "double",
    FIELD_TYPE.BIT: "bit",
    FIELD_TYPE.STRING: "char",
    FIELD_TYPE.VAR_STRING: "varchar",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.TIME: "time",
    FIELD_TYPE.JSON: "json",
    **dict.fromkeys(
        (FIELD_TYPE.TINY_BLOB, FIELD_TYPE.BLOB, FIELD_TYPE.MEDIUM_BLOB, FIELD_TYPE.LONG_BLOB),
        "text",
    ),
}
# The fields of a query tell text from bytes only by this character set.
BINARY = 63
AS_BYTES = {"char": "binary", "varchar": "varbinary", "text": "blob"}
FAULTS = {
    1146: Fault.MISSING_TABLE,
    # Without a grant, a table that is missing gets the same answer.
    **dict.fromkeys((1044, 1142, 1143), Fault.DENIED),
    1205: Fault.LOCKED,
    1792: Fault.WRITES,
    # More rows than max_join_size.
    1104: Fault.CAPPED,
    # Too many connections, restarts, deadlocks, a table being altered, lost connections.
    **dict.fromkeys((1040, 1053, 1203, 1213, 1412, 1927, 2006, 2013, 4031), Fault.TRANSIENT),
}
# These modes say how a user's own SQL is read, and stay as the server has them. The others are
# switched off, since some change what a text literal, CONCAT or TRIM gives.
MODES_KEPT = ("ANSI_QUOTES", "PIPES_AS_CONCAT", "IGNORE_SPACE", "NO_UNSIGNED_SUBTRACTION")
COLUMNS = """
SELECT table_name, column_name, data_type, column_type, is_nullable, character_set_name
FROM information_schema.columns WHERE {} ORDER BY ordinal_position"""
THE_TABLE = "table_schema = {schema} AND table_name = {table}"
SIZES = "SELECT table_name, table_rows, create_options FROM information_schema.tables WHERE {}"
# MariaDB hides information_schema.check_constraints from a role with grants on single tables.
DEFINITION = "SET STATEMENT sql_mode = '', sql_quote_show_create = 1 FOR SHOW CREATE TABLE {}"

# The length that the text may have is set for this statement alone, as MariaDB and MySQL spell it.
JOINED_NUMBERS = """/*M! SET STATEMENT group_concat_max_len = {bytes} FOR */
SELECT /*+ SET_VAR(group_concat_max_len = {bytes}) */
    COUNT(*), GROUP_CONCAT({column}, ',' SEPARATOR '')
FROM ({sql}) AS rowcall_numbers"""
MOST_JOINED_BYTES = 2**24


class Sessions(base.Sessions):
    enforces_timeout = True
    remedies = {
        "certificate is not valid for": (
            "use a host name that is in the certificate, or set ssl_mode=verify_ca"
        ),
        "CERTIFICATE_VERIFY_FAILED": "check the server's certificate, and that ssl_ca is its CA",
        "SSL is required": "turn on TLS in the server",
    }
    # Whether the server has cut joined numbers short, as under a small max_allowed_packet.
    _cuts_long_texts = False

    def engine(self) -> sa.Engine:
        defaults = {
            "program_name": APPLICATION,
            "connect_timeout": CONNECT_SECONDS,
            # connect_timeout does not cover the server's greeting.
            "read_timeout": CONNECT_SECONDS,
        }
        return self.pooled_engine(defaults, isolation_level="AUTOCOMMIT")

    def start_session(self, driver: Any) -> None:
        if "mariadb" in driver.get_server_info().lower():
            timeout = f"max_statement_time = {self.seconds}"
        else:
            timeout = f"max_execution_time = {round(self.seconds * 1000)}"
        modes = (f"IF(FIND_IN_SET('{mode}', @@sql_mode), '{mode}', NULL)" for mode in MODES_KEPT)
        with driver.cursor() as cursor:
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            cursor.execute(
                f"SET SESSION {timeout}, time_zone = '+00:00', lock_wait_timeout = {LOCK_SECONDS},"
                f" innodb_lock_wait_timeout = {LOCK_SECONDS}, sql_select_limit = {2**64 - 1},"
                f" sql_mode = CONCAT_WS(',', {', '.join(modes)})"
            )
        driver._read_timeout = self.seconds + CONNECT_SECONDS

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        with closing(session.connection.cursor(SSCursor if many else None)) as cursor:
            cursor.execute(sql)
            yield from iter(cursor.fetchone, None)

    def numbers(self, session: sa.Connection, sql: str, column: str, *, are_few: bool) -> Rows:
        """Has few joined into one text, since the driver takes longer over a row than its hash."""
        if are_few and not self._cuts_long_texts:
            joining = JOINED_NUMBERS.format(sql=sql, column=column, bytes=MOST_JOINED_BYTES)
            ((count, joined),) = self.rows(session, joining)
            # What follows the last comma is nothing, or a number that was cut off.
            numbers = (joined or "").split(",")[:-1]
            if len(numbers) == count:
                yield numbers
                return
            self._cuts_long_texts = True
        yield from self.rows(session, sql, many=True)

    def fields(self, session: sa.Connection, sql: str) -> Sequence[Any]:
        """Gives the driver's own account of the columns, which has their character sets."""
        with closing(session.connection.cursor()) as cursor:
            cursor.execute(sql)
            return list(cursor._result.fields)

    def planned_rows(self, session: sa.Connection, sql: str) -> list[int]:
        """InnoDB estimates a range of an index from a few pages, as at most half of the table."""
        with closing(session.connection.cursor(DictCursor)) as cursor:
            cursor.execute(f"EXPLAIN FORMAT=TRADITIONAL {sql}")
            steps: Any = cursor.fetchall()
        return [int(step.get("rows") or 0) for step in steps]

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        with engine.connect() as other:
            other.exec_driver_sql(f"KILL QUERY {driver.thread_id():d}")

    def abandon(self, driver: Any) -> None:
        sever(driver._sock.fileno())

    def code(self, error: BaseException) -> int | None:
        number = error.args[0] if isinstance(error, MySQLError) and error.args else None
        return number if isinstance(number, int) else None

    def fault(self, error: BaseException) -> Fault:
        return FAULTS.get(self.code(error) or 0, Fault.OTHER)


class _Indexes(NamedTuple):
    # The tables and columns that lead a usable index.
    leading: set[tuple[str, str]]
    # These two are by table.
    primary_keys: dict[str, list[str]]
    columns: dict[str, set[str]]


class CatalogReader(base.SqlCatalogReader):
    schemas_query = "SHOW DATABASES"
    default_schema = "DATABASE()"
    probe = "SELECT * FROM {0} WHERE 1 = 0"
    not_null_query = (
        "SELECT column_name FROM information_schema.columns"
        f" WHERE {THE_TABLE} AND is_nullable = 'NO'"
    )
    unique_query = (
        "SELECT index_name, column_name FROM information_schema.statistics"
        f" WHERE {THE_TABLE} AND non_unique = 0"
    )

    def entries(self, schema: str | None) -> list[Entry]:
        sql = "SHOW FULL TABLES" + (f" FROM {self.spelling.quote(schema)}" if schema else "")
        forms = {"VIEW": Form.VIEW, "SEQUENCE": Form.PART}
        return [Entry(schema, name, forms.get(form, Form.TABLE)) for name, form in self.rows(sql)]

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        names = self.spelling.text_list([entry.name for entry in entries])
        where = f"table_schema = {self.schema_sql(entries[0].schema)} AND table_name IN ({names})"
        leading, keys, in_indexes = self._indexes(where)
        fields = list(self.rows(COLUMNS.format(where)))
        with_long_texts = {table for table, _, bare, *_ in fields if bare == "longtext"}
        definitions = {
            entry.name: self._definition(entry)
            for entry in entries
            if entry.name in with_long_texts and entry.form is Form.TABLE
        }
        columns = defaultdict(list)
        for table, name, bare, full, nullable, charset in fields:
            if f"CHECK (json_valid({self.spelling.quote(name)}))" in definitions.get(table, ""):
                full = "json text"
            traits = nullable == "YES", (table, name) in leading
            scale = 0 if full in ("datetime", "timestamp", "time") else None
            column = Column(name, _kind(bare, full), full, *traits, declared_scale=scale)
            columns[table].append(replace(column, is_utf8=charset == "utf8mb4"))
        estimates = {}
        for table, rows, options in self.rows(SIZES.format(where)):
            estimates[table] = rows
            if "partitioned" in (options or ""):
                in_indexes[table].update(column.name for column in columns[table])
        return [
            replace(
                self.relation(entry, columns[entry.name], keys[entry.name]),
                estimated_rows=estimates.get(entry.name),
                skips_by=in_indexes[entry.name],
            )
            for entry in entries
            if columns[entry.name]
        ]

    def _definition(self, entry: Entry) -> str:
        """Gives a table's SQL on MariaDB, whose JSON is a LONGTEXT with a check.

        It is empty on MySQL, for a role that may read only some columns, and after a DROP.
        """
        driver: Any = self.session.connection.dbapi_connection
        if "mariadb" not in driver.get_server_info().lower():
            return ""
        table = self.spelling.qualified(entry.schema, entry.name)
        try:
            ((_, definition),) = self.rows(DEFINITION.format(table))
        except MySQLError as error:
            if self.sessions.fault(error) not in (Fault.DENIED, Fault.MISSING_TABLE):
                raise
            return ""
        return str(definition)

    def _indexes(self, where: str) -> _Indexes:
        found = _Indexes(set(), defaultdict(list), defaultdict(set))
        with closing(self.session.connection.cursor(DictCursor)) as cursor:
            # All columns, since MySQL and MariaDB each have their own for a hidden index.
            cursor.execute(
                f"SELECT * FROM information_schema.statistics WHERE {where} ORDER BY seq_in_index"
            )
            parts: Any = cursor.fetchall()
        for part in parts:
            hidden = part.get("IS_VISIBLE") == "NO" or part.get("IGNORED") == "YES"
            if part["SEQ_IN_INDEX"] == 1 and part["INDEX_TYPE"] == "BTREE" and not hidden:
                found.leading.add((part["TABLE_NAME"], part["COLUMN_NAME"]))
            if part["INDEX_NAME"] == "PRIMARY":
                found.primary_keys[part["TABLE_NAME"]].append(part["COLUMN_NAME"])
            found.columns[part["TABLE_NAME"]].add(part["COLUMN_NAME"])
        return found

    def described(self, field: Any) -> Column:
        bare = FIELD_TYPES.get(field.type_code, "")
        bare = AS_BYTES.get(bare, bare) if field.charsetnr == BINARY else bare
        bare = "set" if field.flags & FLAG.SET else bare
        full = f"{bare}({field.length})" if bare in ("tinyint", "bit", "binary") else bare
        if field.flags & FLAG.ZEROFILL:
            full += " zerofill"
        has_scale = bare in ("decimal", "datetime", "timestamp", "time")
        scale = field.scale if has_scale else None
        return Column(field.name, _kind(bare, full), full, declared_scale=scale)


class Spelling(base.Spelling):
    has_regexp = True
    can_hash = True
    repeats_expressions = True
    uses_indexes = True
    has_backslash_escapes = True
    pads_decimals = True
    prints_doubles = True
    clusters_rows = True
    has_booleans = False
    functions = Functions(
        digits="{}",
        integer="CAST({} AS SIGNED)",
        microseconds="TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', {})",
        hex_of_base64="HEX(FROM_BASE64({}))",
        character="_utf8mb4 X'{utf8}'",
        concat="CONCAT",
        concat_ws="CONCAT_WS",
    )
    zone_query = "SELECT IF(@@global.time_zone = 'SYSTEM', @@system_time_zone, @@global.time_zone)"

    def over_no_rows(self, sql: str) -> str:
        """Has it prepared only, since planning alone reads a row that a key pins down."""
        return self.tagged(f"PREPARE rowcall_none FROM {self.text_literal(sql)}")

    def time_literal(self, value: date, column: Column) -> str:
        return f"'{value.replace(tzinfo=None) if isinstance(value, datetime) else value}'"

    def no_date(self, column: Column) -> Expression:
        """Finds zero dates without writing one, since strict modes refuse such a literal."""
        first = "1970-01-01 00:00:01" if column.kind is Kind.INSTANT else "0001-01-01"
        return self.column(column) < sa.literal_column(f"'{first}'")

    def partial_date(self, column: Column) -> Expression | None:
        if column.kind is Kind.INSTANT:
            return None
        value = self.column(column)
        is_partial = sa.or_(sa.func.month(value) == 0, sa.func.dayofmonth(value) == 0)
        return sa.and_(is_partial, ~self.no_date(column))

    def exact(self, column: Column) -> Expression:
        name = self.value_of(column)
        if column.kind is Kind.TEXT:
            # Even the _bin collations ignore trailing spaces.
            return sa.literal_column(f"CAST(CONVERT({name} USING utf8mb4) AS BINARY)")
        if column.kind is Kind.FLOAT32:
            return self.as_float(self.column(column))
        return sa.literal_column(f"{name} + 0" if column.type_name.startswith("bit") else name)

    def key_text(self, column: Column) -> Expression:
        name = self.value_of(column)
        if column.kind not in (*NUMBERS, Kind.BOOLEAN):
            return sa.literal_column(name if column.is_utf8 else f"CONVERT({name} USING utf8mb4)")
        # Adding 0 drops leading zeros, and makes a number of a BIT. A number serves as its text.
        is_odd = column.type_name.startswith(("bit", "year")) or "zerofill" in column.type_name
        if column.kind in FLOATS:
            # A declared number of decimals would round the text.
            return sa.literal_column(name if column.type_name == "double" else f"({name} + 0e0)")
        return sa.literal_column(f"({name} + 0)" if is_odd else name)

    def hash_of(self, text: Expression) -> Expression:
        return sa.cast(sa.func.conv(sa.func.left(sa.func.sha2(text, 256), 10), 16, 10), sa.Integer)

    def hash_of_integer(self, column: Column) -> Expression:
        """Spares an integer the cast, which the server would compute three times for each row."""
        if column.kind is Kind.INTEGER:
            return cube_of_remainder(self.column(column) % PRIME)
        return super().hash_of_integer(column)

    def as_float(self, value: Expression) -> Expression:
        """Adds a double, since a FLOAT by itself is sent with only six digits."""
        return value + sa.literal_column("0e0")


def _kind(bare: str, full: str) -> Kind:
    is_boolean = full.startswith(("tinyint(1)", "bit(1)"))
    return Kind.BOOLEAN if is_boolean else KINDS.get(bare, Kind.OTHER)
