content_type_overrides:
  application/wasm: application/octet-stream
  application/vnd.sqlite3: application/octet-stream
  application/jsonl: application/octet-stream
