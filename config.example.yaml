# bearingwatch's configuration, with every key at its default. Delete what you don't change.
# Try it with `bearingwatch check -c FILE`. An unknown key is an error.
#
# Relative paths start from this file's folder. Any password, token or URL may be given as
# {env: NAME} or {file: PATH} instead, such as {file: $CREDENTIALS_DIRECTORY/mqtt} under systemd.
# SIGHUP reloads `sensors`, `max_sensors` and the keys under "For each sensor"; the rest need a restart.

mqtt:
  url: mqtt://127.0.0.1:1883  # mqtts:// for TLS
  version: auto               # 5, or 3.1.1 if the broker refuses 5; or name either
  session_expiry_s: 604800    # how long the broker queues for us while we are away (MQTT 5)
  # username: gateway
  # password: {env: MQTT_PASSWORD}
  # ca_file: ca.pem           # instead of the system's certificates
  # cert_file: gateway.pem    # a client certificate, and its key
  # key_file: gateway.key
  # client_id: line-3         # by default made up once, and kept in state_dir

# Unlike the rest, this section is not on by default. Without it, results show only on the page and in MQTT.
influxdb:
  url: http://127.0.0.1:8086
  bucket: bearings            # the database on 1.x and 3; on 1.x it is created if missing
  # token: {env: INFLUX_TOKEN}  # 2.x and 3
  # username: gateway           # 1.x
  # password: {env: INFLUX_PASSWORD}
  # ca_file: ca.pem

# state_dir: ./state          # baselines, alerts and the outbox; under systemd, its StateDirectory
storage:
  inbox_mb: 2048              # messages waiting to be judged, when many sensors wake together
  outbox_mb: 1024             # what waits for delivery or was rejected; when full, the oldest routine points go first
  history_mb: 1024            # trends and the journal, whole for about 1,400 axes; when full, the oldest go first
  waveforms_mb: 512           # half for those that raised alerts, half for each sensor's latest

http:
  listen: 127.0.0.1:8750      # the status page, /healthz and /metrics
  # token: {env: PAGE_TOKEN}  # needed to listen anywhere but on loopback

notify:
  mqtt_topic: bearingwatch    # retained state under bearingwatch/state/MACHINE/BEARING; null for none
  group_s: 5                  # a notification waits this long, so that one machine's alerts go together
  # urls:                     # mail, chat and pagers, as in docs/alerts.md; try them with `check --send-test`
  #   - "ntfys://ntfy.example.org/plant-alerts"
  #   - {env: MAIL_URL}
  # webhook: https://example.org/hook  # JSON, for a program
  # webhook_token: {env: HOOK_TOKEN}

device: auto                  # cuda where there is one; or cpu, or cuda
inference:
  max_wait_s: 0.05            # longer fills batches better, and delays labels
  # batch_size: 64            # by default what suits the model and device
  # workers: 2                # by default one for each core
max_sensors: 10000            # further ones are refused, so that a bad publisher can't fill the memory
log_level: info

# For each sensor. An entry under `sensors` can override any of these.
model: mcfcnn                 # or attention-efficientnet, a folder made by `train`, or none
hop: 1024                     # samples, at the model's rate, from one window to the next
prediction_every_s: 1         # 0 writes a point for every window
# no_data_after_s: 30         # by default 30 s for a stream, and 2.5 times the spacing for bursts
alerts:                       # the classifier's; the other witnesses need no tuning (docs/diagnosis.md)
  warning: 0.6                # of the smoothed fault probability
  alarm: 0.8
  deadband: 0.15              # a level ends only this far below its threshold
  smoothing_s: 1              # of signal; longer rides out more odd windows, and reacts later
  on_delay_s: 3               # a level must hold this long to be raised...
  off_delay_s: 10             # ...and be gone this long to be cleared

# The first entry that matches a topic is used. For other payloads, see docs/sensors.md and examples/.
sensors:
  - topic: vibration/{machine}/{bearing}
    # With a speed and a geometry, the faulty element can be named from the first capture.
    # rpm: 1797               # nominal, within 8%; a speed in the message takes its place
    # bearing_type: "6205"    # or one of these two:
    # orders: {inner: 5.415, outer: 3.585, ball: 4.714, cage: 0.398}  # BPFI, BPFO, twice BSF, FTF
    # dimensions: {elements: 9, element_diameter: 7.94, pitch_diameter: 39.04, contact_angle_deg: 0}
    # machine_class: group2-rigid  # for ISO 20816-3 velocity zones
