"""From a measurement to verdicts, causes and the next state of a check."""
