"""From MQTT payloads to pieces of signal."""
