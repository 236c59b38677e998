# Every key is explained in config.example.yaml. Anyone can read this file, so secrets go in credentials/.
# `sudo systemctl reload bearingwatch` takes up sensors and thresholds; the rest needs a restart.

mqtt:
  url: mqtt://127.0.0.1:1883
  # username: bearingwatch
  # password: {file: $CREDENTIALS_DIRECTORY/mqtt_password}

# influxdb:
#   url: http://127.0.0.1:8086
#   bucket: bearings
#   token: {file: $CREDENTIALS_DIRECTORY/influxdb_token}

# notify:
#   urls: {file: $CREDENTIALS_DIRECTORY/notify_urls}
#   webhook: {file: $CREDENTIALS_DIRECTORY/webhook}

# http:
#   listen: 0.0.0.0:8750
#   token: {file: $CREDENTIALS_DIRECTORY/http_token}

state_dir: /var/lib/bearingwatch

sensors:
  - topic: vibration/{machine}/{bearing}
