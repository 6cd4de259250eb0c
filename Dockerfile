FROM python:3.11-slim
# Empty for the CPU image, "gpu" for the GPU image.
ARG EXTRA=""
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY encoders encoders
COPY models models
COPY streams streams
COPY foreshock foreshock
# Both FAISS packages install the same module, so the GPU image must end with faiss-gpu alone.
RUN pip install --no-cache-dir -c constraints.txt ".${EXTRA:+[$EXTRA]}" \
    && if [ "$EXTRA" = gpu ]; then \
         pip uninstall -y faiss-cpu \
         && pip install --no-cache-dir -c constraints.txt --force-reinstall --no-deps faiss-gpu; \
       fi \
    && useradd --create-home foreshock
USER foreshock
WORKDIR /home/foreshock
EXPOSE 8750
ENTRYPOINT ["foreshock"]
CMD ["run"]
