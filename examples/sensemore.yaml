# Sensemore sensors whose Senseway sends waveforms over MQTT (newer firmware uses HTTP). Not tried on hardware.
sensors:
  - topic: "prod/device/{bearing}/measure/{burst}/chunk/{part}"
    machine: sensemore
    unit: counts
    scale: 0.00048828125  # g per count: the range that you measure with (here 16 g) / 32768
    format:
      type: binary
      dtype: int16
      axes: [x, y, z]
      countdown: true  # the last chunk is number 0
      closing:
        topic: "prod/gateway/+/device/{bearing}/measure/{burst}/done"
        parts: STAT.CHUNK_COUNT
        rate: STAT.CALIBRATED_SAMPLINGRATE  # the nominal rate can be 10% off, far more than a bearing slips
        require: {STAT.SENSOR_TYPE: [1, null]}  # 1 is acceleration alone; this firmware may not say

  # Wired PRO, which also has a magnetometer.
  - topic: "lake/device/{bearing}/measure/{burst}/chunk/{part}"
    machine: sensemore
    unit: counts
    scale: 0.000030517578125  # 1 / 32768, which each burst's range multiplies
    format:
      type: binary
      dtype: int16
      axes: [x, y, z]
      countdown: true
      closing:
        topic: "lake/gateway/+/device/{bearing}/measure/{burst}/done"
        parts: STAT.CHUNK_COUNT
        rate: STAT.ACCELEROMETER_CALIBRATED_SAMPLINGRATE
        scale: STAT.ACCELEROMETER_RANGE
        require: {STAT.SENSOR_TYPE: [1, 3]}  # 2 is the magnetometer alone
        # Type 3 puts the magnetometer's rows among the accelerometer's.
        keep: STAT.N_ACC_PER_READ
        skip: STAT.N_MAG_PER_READ
        total: STAT.ACCELEROMETER_SAMPLE_SIZE
