"""What makes rowcall a service: the schedule, alerts, the heartbeat and OpenLineage."""
