# A broker for development and for applications' tests. docs/container.md explains it.
#
#   docker compose --file conf/container/compose.yaml up --build --wait
name: duemq

services:
  duemq:
    build:
      context: ../..
      dockerfile: conf/container/Dockerfile
    environment:
      # The name that clients in neighbouring containers are told to dial.
      DUEMQ_BROKER_IP1: duemq
      # The address that clients on the host are told to dial. It is the broker's published port.
      DUEMQ_EXTERNAL_ADDRESS: 127.0.0.1:10911
    # Loopback only, because access control is off. Port 19876 is how the broker knows a client on the host.
    ports:
      - "127.0.0.1:9876:19876" # The name server.
      - "127.0.0.1:10911:19876" # The broker.
      - "127.0.0.1:10909:10909" # The broker, for older clients.
      - "127.0.0.1:8081:8081" # gRPC and HTTP.
      - "127.0.0.1:5557:5557" # The console and the metrics.
    volumes:
      - store:/var/lib/duemq
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # A stop syncs the indexes, which can take a slow disk longer than the default of 10 s.
    stop_grace_period: 1m

volumes:
  store:
