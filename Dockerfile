FROM python:3.11-slim
# Empty for the CPU image, "gpu" for the GPU image.
ARG EXTRA=""
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY encoders encoders
COPY models models
COPY streams streams
COPY foreshock foreshock
RUN pip install --no-cache-dir -c constraints.txt ".[bigquery${EXTRA:+,$EXTRA}]" && useradd --create-home foreshock
USER foreshock
WORKDIR /home/foreshock
EXPOSE 8750
ENTRYPOINT ["foreshock"]
CMD ["run"]
