# Settings for mcp-redis. Keep this file next to the executable, or name it with --config.
# A flag or a variable wins over this file. `mcp-redis check` shows each setting with its source.
# The values below are the defaults; `mcp-redis --help` lists every setting.

redis:
  # Where Redis is. A URL, or your provider's connection string, can stand in for the lines after it:
  # url: rediss://user@cache.example.com:6380/0
  # host: 127.0.0.1
  # port: 6379
  # username: ""
  # password: ${REDIS_PASSWORD}   # ${NAME} reads that variable
  # database: 0
  # ssl: false
  # ssl-ca: ca.pem                # paths are relative to this file
  # ssh: me@bastion.example.com   # reach Redis through this host
  databases: 16
  connect-timeout-ms: 3000
  socket-timeout-ms: 5000

  # What the assistant may do.
  read-only: false # true hides the write tools
  key-prefix: "" # "app:", or a list: ["app:", "jobs:"]
  confirm-all-writes: false # true previews even the writes that can be undone
  max-delete-keys: 100 # keys that one call may delete, overwrite or expire
  # max-bulk-keys: 10000000       # keys in one job; where max-delete-keys is not 100, the default is that number
  mask: secrets # what results hide: secrets, personal (also e-mail addresses and phone numbers) or off
  allow-reveal: true # false removes the tool that shows the text behind a mask

  # What is kept on disk, so that a write can be undone.
  undo:
    keep-days: 7
    max-bytes: 2GB

  # How much it sees at once.
  max-reply-bytes: 20000
  max-value-chars: 4000 # also the longest value that it may write
  max-scan-count: 200
  max-list-values: 500

  pool:
    max-total: 8
    max-idle: 4

log:
  level: INFO # on stderr: ERROR, WARN, INFO or DEBUG
  # audit-file: audit.jsonl       # one line for each write and refusal; stderr by default

# More servers, for use_connection to switch to. Each inherits the limits and guards above, but no address or password.
# environments:
#   prod:
#     production: true            # locked against writes until unlocked; then each write is previewed
#     redis:
#       url: rediss://cache.example.com
#       password: ${PROD_PASSWORD}
#       key-prefix: "app:"
