version: 1
builder:
  configs:
    - documentation_targets: [Varve, VarveEngine, VarveTesting, VarveEncryption, VarveReplication]
    # The tool does not build for phones, so the index builds the library alone there.
    - platform: ios
      scheme: Varve
