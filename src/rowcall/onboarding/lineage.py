"""Follows the loaded tables through dbt's models, and tries each hop."""

import glob
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import islice, product

from rowcall.config.globs import matches
from rowcall.config.settings import TableName
from rowcall.config.stages import OF_A_HOP
from rowcall.connectors.catalog import Catalog
from rowcall.connectors.relations import EXACT_NUMBERS, TEMPORAL, Column, Kind, Relation
from rowcall.core.names import folded, is_among
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure.pairing import pair_of
from rowcall.onboarding import names
from rowcall.onboarding.chains import Chain, Place, Stage
from rowcall.onboarding.delete_marks import marks_of
from rowcall.onboarding.loaders import LAYOUTS
from rowcall.onboarding.manifest import Manifest, Node
from rowcall.onboarding.model_columns import dates_of_times, new_names
from rowcall.onboarding.trial import Keys, Outcome, Trials, typed_name
from rowcall.onboarding.value_choice import choose_values

# So many of a model's parents are tried, and so many ways to read it against each.
MOST_PARENTS = 3
MOST_READINGS = 6


@dataclass
class Lineage:
    manifest: Manifest
    trials: Trials
    warehouse: Catalog
    # By the id of each source or model that has been reached.
    places: dict[str, Place]
    # A model in doubt is a comment in its chain, and starts a new one for the models after it. This
    # maps each such new chain to the one that it came from.
    _offshoots: dict[Chain, Chain] = field(default_factory=dict)

    def follow(self, pool: Executor, on_progress: Callable[[int, int], None]) -> list[Chain]:
        """Places each model in a chain, and gives the chains that got any.

        A hop in doubt does not stop those after it.
        """
        models = self.manifest.models
        done = 0
        chains = list(dict.fromkeys(chain for chain, _ in self.places.values()))
        for layer in self.manifest.layers():
            reached = [key for key in layer if self.places.keys() & models[key].parents]
            for key, (chain, stage) in zip(reached, pool.map(self._best, reached), strict=True):
                taken = {other.name for other in (*chain.stages, *chain.doubtful)}
                while stage.name in taken:
                    stage.name += "_"
                if stage.doubt:
                    chain.doubtful.append(stage)
                else:
                    chain.stages.append(stage)
                if stage.relation:
                    self.places[key] = (
                        self._start_offshoot(chain, stage) if stage.doubt else (chain, stage)
                    )
            done += len(layer)
            on_progress(done, len(models))
        for offshoot, chain in reversed(self._offshoots.items()):
            if len(offshoot.stages) == 1:
                chain.doubtful += offshoot.doubtful
        own = [chain for chain in chains if len(chain.stages) > 2 or chain.doubtful]
        return own + [offshoot for offshoot in self._offshoots if len(offshoot.stages) > 1]

    def _start_offshoot(self, chain: Chain, stage: Stage) -> Place:
        """Starts another chain at a model that does not agree with what it is made from."""
        own = {key: value for key, value in stage.keys.items() if key not in OF_A_HOP}
        keys = {"connection": "target", **own, "date_column": stage.date_column}
        if stage.key:
            keys["key"] = _typed_key(stage.key)
        first = replace(stage, keys=keys, parent=None, doubt=None)
        offshoot = Chain(f"dbt.{stage.name}", chain.keys, [first])
        self._offshoots[offshoot] = chain
        return offshoot, first

    def _best(self, key: str) -> Place:
        """Tries the ways to read a model against its parents, and gives the first that agrees.

        If none does, it gives the likeliest, with its `doubt` set.
        """
        node = self.manifest.models[key]
        tried = list[Place]()
        about = SequenceMatcher(b=names.subject(node.name))

        def likeness(place: Place) -> float:
            _, stage = place
            about.set_seq1(names.subject(stage.relation.label if stage.relation else ""))
            return about.ratio()

        places = [self.places[parent] for parent in node.parents if parent in self.places]
        places.sort(key=likeness, reverse=True)
        for chain, parent in places[:MOST_PARENTS]:
            for stage in self._readings(node, chain, parent):
                stage.doubt = stage.doubt or self._doubt(chain, stage)
                if not stage.doubt:
                    return chain, stage
                tried.append((chain, stage))
        return tried[0]

    def _readings(self, node: Node, chain: Chain, parent: Stage) -> Iterator[Stage]:
        """Yields the model as a stage after `parent`, once for each key and date column to try."""
        table = table_of(node, self.warehouse)
        typed = typed_name(*(table.schema or "").split(".", 1), table.name)
        bare = Stage(name=node.name, keys={"table": typed}, parent=parent)
        try:
            relation = self.warehouse.table(table)
        except ConnectionDownError:
            raise
        except CountError as error:
            yield replace(bare, doubt=f"It could not be read. {error}")
            return
        if not relation:
            yield replace(bare, doubt="It has not been built.")
            return
        bare.keys |= _delete_marks(node, parent, relation)
        keys = _keys(node, parent, relation)
        # It is tried by each key. Without any, as an aggregate by each count, then by its rows.
        ways: list[tuple[tuple[str, ...], str | None]] = [(key, None) for key in keys]
        ways = ways or [((), count) for count in (*_counts(parent, relation), None)]
        every = product(ways, _dates(node, parent, relation))
        for (key, count), date_column in islice(every, MOST_READINGS):
            stage = replace(bare, relation=relation, key=key, date_column=date_column)
            stage.keys = bare.keys | _renamed(chain, parent, stage)
            if count:
                stage.keys.pop("key", None)
                stage.keys["count"] = count
            yield stage

    def _doubt(self, chain: Chain, stage: Stage) -> str | None:
        """Counts the hop to a stage, and gives the reason not to trust it, if there is one."""
        try:
            if "count" not in stage.keys and stage.parent and "count" not in stage.parent.keys:
                outcome = self._try_values(chain, stage, stage.parent)
            else:
                outcome = self.trials.outcome(chain.up_to(stage), with_history=True)
        except ConnectionDownError:
            raise
        except CountError as error:
            return f"It could not be counted. {error}"
        if not outcome.differs:
            return None if outcome.source or stage.key else "There were no rows to try it on."
        return f"{outcome}. {_likely_reason(outcome, stage)}"

    def _try_values(self, chain: Chain, stage: Stage, parent: Stage) -> Outcome:
        """Sets and tries a stage's values, without the renames that only a sample bore out."""
        bare = stage.keys
        stage.keys = bare | self._values(chain, stage, parent)
        outcome = self.trials.outcome(chain.up_to(stage), with_history=True)
        rules = stage.keys.get("columns", {})
        if changed := [name for name in outcome.columns if isinstance(rules.get(name), str)]:
            stage.keys = bare
            stage.keys = bare | self._values(chain, stage, parent, changed)
            outcome = self.trials.outcome(chain.up_to(stage), with_history=True)
        return outcome

    def _values(
        self, chain: Chain, stage: Stage, parent: Stage, changed: Sequence[str] = ()
    ) -> Keys:
        """Gives the settings to compare the columns that a model passes on, under any name."""
        counted = replace(stage, keys=stage.keys | {"compare": "off"})
        with self.trials.pair(chain.up_to(counted)) as pair:
            source, target = (replace(side, compares_all=True) for side in pair.check.sides)
            check = replace(pair.check, source=source, target=target)
            choice = choose_values(replace(pair, check=check), self.trials.last_day)
            columns = [column.name for column in pair.source.relation.columns]
            if choice.obstacle:
                return {"compare": "off"}
            globs = [pattern for layout in LAYOUTS for pattern in layout.columns]
            of_loaders = [
                pattern for pattern in globs if any(matches(name, [pattern]) for name in columns)
            ]
            lacking = [
                name
                for name in choice.missing
                if not matches(name, of_loaders) and not (stage.key and is_among(name, parent.key))
            ]
            as_run = pair_of(check, *pair.datasets, pair.chain_key)
            renames = new_names(as_run, [name for name in lacking if name not in changed])
        dropped = [glob.escape(name) for name in lacking if name not in renames]
        keys = {
            "columns": renames | dates_of_times(as_run),
            "ignore_columns": [*of_loaders, *choice.ignore_columns, *dropped],
        }
        return {key: value for key, value in keys.items() if value}


def table_of(node: Node, warehouse: Catalog) -> TableName:
    """Names a node's table, with its database only where that is another one in reach."""
    spelling = warehouse.connector.spelling
    database = node.database or ""
    is_own = database.casefold() in ("", spelling.own_catalog.casefold())
    if is_own or not spelling.reaches_other_catalogs:
        return TableName(node.schema, node.table)
    return TableName(f"{database}.{node.schema}", node.table)


def _delete_marks(node: Node, parent: Stage, relation: Relation) -> Keys:
    """Names the marks that a model adds as a snapshot, and those that its parent is read by."""
    assert parent.relation
    added = marks_of(relation, parent.relation, [*node.marks, *names.LOADER_MARKS])
    passed_on = filter(relation.find, parent.keys.get("deleted_column") or ())
    marks = list(dict.fromkeys([*added, *passed_on]))
    # A stage that is made from its chain's first would inherit the loaders' marks.
    if marks or any(map(relation.find, names.LOADER_MARKS)):
        return {"deleted_column": marks or None}
    return {}


def _keys(node: Node, parent: Stage, relation: Relation) -> list[tuple[str, ...]]:
    """Gives the model's columns that may hold its parent's key, the likeliest first."""
    if not parent.key or not parent.relation:
        return []
    subject = names.subject(parent.relation.label)
    guesses: list[Sequence[str]] = [parent.key, [f"{subject}_{name}" for name in parent.key]]
    # Keys that dbt knows to be unique are tried too. Date columns are dropped below, since an
    # aggregate is unique by its day, and that is not the key of its parent's rows.
    guesses += [key for key in node.keys if len(key) == len(parent.key)]
    found = [[_find(relation, name) for name in guess] for guess in guesses]
    fitting = (
        tuple(column.name for column in columns if column)
        for columns in found
        if all(
            column and (is_among(column.name, parent.key) or not _has_dates(column))
            for column in columns
        )
    )
    return list(dict.fromkeys(fitting))


def _dates(node: Node, parent: Stage, relation: Relation) -> list[str | None]:
    """Gives the columns that may hold its parent's dates.

    Only a model without any is counted whole, since that would hide rows on the wrong day.
    """
    if not parent.date_column:
        return [None]
    if same := _find(relation, parent.date_column):
        return [same.name]
    ranked = sorted(
        (rank, place, column.name)
        for place, column in enumerate(relation.columns)
        if _has_dates(column) and not names.is_of_a_group(column.name)
        if (rank := names.event_rank(column.name)) is not None
    )
    declared = _find(relation, node.event_time or "")
    guesses = [declared.name] if declared else []
    guesses += [name for _, _, name in ranked]
    return [*islice(dict.fromkeys(guesses), 2)] or [None]


def _counts(parent: Stage, relation: Relation) -> list[str]:
    """Gives the columns that may say how many of its parent's rows each row stands for."""
    subject = folded(names.subject(parent.relation.label)) if parent.relation else ""
    candidates = [
        column.name
        for column in relation.columns
        if column.kind in (*EXACT_NUMBERS, Kind.UNTYPED) and not column.scale
        if not _has_dates(column) and not folded(column.name).endswith("id")
    ]

    def score(name: str) -> int:
        return sum((subject in folded(name), names.sounds_like_a_count(name)))

    return sorted(filter(score, candidates), key=score, reverse=True)


def _renamed(chain: Chain, parent: Stage, stage: Stage) -> Keys:
    """Gives the keys that a stage needs because its chain's do not suit it."""
    keys: Keys = {}
    if folded(stage.date_column or "") != folded(chain.keys["date_column"] or ""):
        keys["date_column"] = stage.date_column
    elif "date_format" in parent.keys:
        keys["date_format"] = parent.keys["date_format"]
    is_renamed = list(map(folded, stage.key)) != list(map(folded, parent.key))
    if parent.keys.get("key") or (stage.key and is_renamed):
        keys["key"] = _typed_key(stage.key) if stage.key else None
    return keys


def _likely_reason(outcome: Outcome, stage: Stage) -> str:
    if outcome.repeats:
        return "A join may multiply rows."
    if outcome.target < outcome.source and not stage.key and "count" not in stage.keys:
        return "It may be an aggregate; name in count the column with its number of rows."
    if outcome.target < outcome.source:
        return "The model may filter rows out, or a join may drop them."
    if outcome.target > outcome.source:
        return "It may keep deleted rows, or have rows from elsewhere too."
    if outcome.columns:
        return "If the model changes them on purpose, add them to ignore_columns."
    return "Its key or its date_column may be another." if stage.key else "Its days may be others."


def _has_dates(column: Column) -> bool:
    return column.kind in TEMPORAL or column.type_name.lower().startswith(("date", "timestamp"))


def _find(relation: Relation, name: str) -> Column | None:
    with suppress(CountError):
        return relation.find(name)
    return None


def _typed_key(key: Sequence[str]) -> str | list[str]:
    return key[0] if len(key) == 1 and key[0] != "auto" else list(key)
