# A MySQL shop, a PostgreSQL warehouse and audit with demo data, and the service:
#   echo "ROWCALL_TOKEN=$(openssl rand -hex 16)" | tee -a .env
#   docker compose up --build
# The database passwords are for this demo; its ports are open on loopback only.
name: rowcall

x-rowcall: &rowcall
  build:
    context: .
    args:
      EXTRAS: ${ROWCALL_EXTRAS:-}
  volumes:
    - ./docker:/etc/rowcall:ro

services:
  shop:
    image: mysql:8.4
    environment:
      MYSQL_ROOT_PASSWORD: demo-admin
      MYSQL_DATABASE: shop
    volumes:
      - ./docker/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
      - shop:/var/lib/mysql
    ports: ["127.0.0.1:13306:3306"]
    healthcheck:
      # Over TCP, which opens only after the init scripts have run.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 5s
      retries: 30

  warehouse:
    image: postgres:16
    environment:
      POSTGRES_PASSWORD: demo-admin
      POSTGRES_DB: analytics
    volumes:
      - ./docker/warehouse.sql:/docker-entrypoint-initdb.d/warehouse.sql:ro
      - warehouse:/var/lib/postgresql/data
    ports: ["127.0.0.1:15432:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      retries: 30

  seed:
    <<: *rowcall
    entrypoint: [python, /etc/rowcall/seed.py]
    command:
      - mysql+pymysql://root:demo-admin@shop/shop
      - postgresql+psycopg://postgres:demo-admin@warehouse/analytics
    healthcheck: {disable: true}
    depends_on:
      shop: {condition: service_healthy}
      warehouse: {condition: service_healthy}

  rowcall:
    <<: *rowcall
    environment:
      ROWCALL_CONFIG: /etc/rowcall/rowcall.yml
      ROWCALL_TOKEN: ${ROWCALL_TOKEN:?put a long secret into .env}
    ports: ["127.0.0.1:8787:8787"]
    restart: unless-stopped
    depends_on:
      seed: {condition: service_completed_successfully}

volumes:
  shop:
  warehouse:
