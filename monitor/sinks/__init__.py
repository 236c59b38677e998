"""InfluxDB and notifications."""
