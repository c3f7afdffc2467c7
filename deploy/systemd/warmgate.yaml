# docs/configuration.md has every key. Most edits apply within a second, with no restart.
listen: 127.0.0.1:8080
admin-listen: 127.0.0.1:8081
state-dir: /var/lib/warmgate/state
backend:
  - http://127.0.0.1:8000
# api-keys-file: keys.txt
# access-log: /var/log/warmgate/access.log
# gpu-metrics: true
