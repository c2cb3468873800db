"""From a measurement to verdicts, causes and the next state of a check.

`judgement.py` has `step`. Within it, `evidence.py` gathers what is known of each segment, and
`causes.py` names the cause. `verdicts.py` applies the deadlines, `acceptances.py` says whether an
acceptance holds, and `core/incident_rules.py` turns the outcome into incidents and events.
"""
