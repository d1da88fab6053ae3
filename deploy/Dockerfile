ARG PYTHON_VERSION=3.11

FROM python:${PYTHON_VERSION}-slim AS build
COPY . /source
RUN python -m venv /opt/backbeat \
    && /opt/backbeat/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source
# The lines of a requirements file. They cannot move what Backbeat itself runs on.
ARG REQUIREMENTS=""
RUN printf '%s\n' "$REQUIREMENTS" >/source/requirements.txt \
    && /opt/backbeat/bin/pip freeze --exclude backbeat >/source/held.txt \
    && /opt/backbeat/bin/pip install --no-cache-dir --constraint /source/held.txt --requirement /source/requirements.txt
# Names with spaces between them, such as "postgres amazon".
ARG PROVIDERS=""
RUN set -f; [ -z "$PROVIDERS" ] || PIP_NO_CACHE_DIR=1 /opt/backbeat/bin/backbeat providers install $PROVIDERS

FROM python:${PYTHON_VERSION}-slim
COPY --from=build /opt/backbeat /opt/backbeat
RUN useradd --create-home --uid 10000 backbeat
USER backbeat
WORKDIR /home/backbeat
ENV PATH=/opt/backbeat/bin:$PATH PYTHONUNBUFFERED=1
CMD ["backbeat", "--help"]
