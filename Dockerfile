FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY migrations migrations
COPY src src
RUN python -m venv /opt/rowcall && /opt/rowcall/bin/pip install --no-cache-dir -c constraints.txt .
# Drivers for further engines: docker build --build-arg EXTRAS=snowflake,trino .
# They get no constraints, since some need other versions than constraints.txt has.
ARG EXTRAS=""
RUN [ -z "$EXTRAS" ] || /opt/rowcall/bin/pip install --no-cache-dir ".[$EXTRAS]"

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home rowcall
COPY --from=build /opt/rowcall /opt/rowcall
ENV PATH=/opt/rowcall/bin:$PATH
USER 10001
WORKDIR /home/rowcall
EXPOSE 8787
HEALTHCHECK --interval=30s --timeout=10s --start-period=20s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8787/healthz')"]
ENTRYPOINT ["rowcall"]
# Any host but loopback needs ROWCALL_TOKEN.
CMD ["serve", "--host", "0.0.0.0"]
