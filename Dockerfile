FROM python:3.14-slim-bookworm AS build
# PyPI's torch brings gigabytes of CUDA libraries. Pre-tagging on a CPU needs none of them.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
RUN python -m venv /opt/spanmill
COPY constraints.txt /source/
RUN /opt/spanmill/bin/pip install --no-deps --index-url "$TORCH_INDEX" torch
COPY . /source
RUN /opt/spanmill/bin/pip install /source

FROM python:3.14-slim-bookworm
RUN useradd --create-home --uid 1000 spanmill \
    && install -d -o spanmill -g spanmill /data /models
COPY --from=build /opt/spanmill /opt/spanmill
ENV PATH=/opt/spanmill/bin:$PATH \
    SPANMILL_HOME=/data \
    SPANMILL_MODEL_CACHE=/models/converted \
    HF_HOME=/models/downloaded
USER spanmill
WORKDIR /data
EXPOSE 8000
CMD ["spanmill", "up", "--host", "0.0.0.0"]
