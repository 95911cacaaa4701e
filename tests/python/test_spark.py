"""Real PySpark, with two executor processes."""

import json
import os
import sys
import urllib.request
from pathlib import Path

import hexshift as hs
import hexshift.spark
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
from pyspark.sql import SparkSession, functions
from support.kafka import QUICK_JVM
from support.manual import block_with
from support.positions import traffic
from support.valkey import wait_until

pytestmark = pytest.mark.filterwarnings("ignore:some rows were left out")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    # The executors' work folder lies in Spark's home, so this one gets a home of its own.
    for name in ("bin", "jars", "python", "RELEASE"):
        (folder / name).symlink_to(Path(pyspark.__file__).parent / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(folder))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(hs.__file__).parents[1]), prepend=os.pathsep)
        patch.setenv("JAVA_TOOL_OPTIONS", " ".join(QUICK_JVM))
        settings = {
            "spark.master": "local-cluster[2,1,1024]",
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "240s",
            "spark.cores.max": 2,
            "spark.sql.session.timeZone": "Asia/Kathmandu",
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.ui.port": 0,
        }
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def table():
    """Half of it at one point, which calls for salting, and some rows without a position."""
    events, row = traffic(120_000, spread=0.005), np.arange(120_000)
    events["lat"] = pa.array(np.where(row % 2, events["lat"], 52.5), mask=row % 1000 == 1)
    events["lon"] = np.where(row % 2, events["lon"], 13.4)
    events["time"] = pa.array(events["time"], pa.timestamp("ms", "UTC"))
    return pa.table(events)


@pytest.fixture(scope="module")
def frame(spark, table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    for part in range(4):
        pq.write_table(table[part::4], folder / f"{part}.parquet")
    return spark.read.parquet(str(folder))


def status(spark, what):
    context = spark.sparkContext
    url = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/{what}"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return json.load(reply)


def test_executors_count_and_no_event_travels(spark, frame, table):
    found = hexshift.spark.profile(frame, capacity=100)
    assert found.rejected == 120
    assert found.to_dict()["composite"]
    assert without_places(found) == without_places(hs.profile(table, capacity=100))

    def reading_stage():
        stages = status(spark, "stages?status=complete&details=true")
        return next((stage for stage in stages if stage["inputRecords"] == len(table)), None)

    wait_until(reading_stage, "Spark has the stage's figures")
    stage = reading_stage()
    assert len(set(stage["executorSummary"]) - {"driver"}) == 2
    assert stage["resultSize"] < table.nbytes / 4
    assert not any(each["shuffleWriteRecords"] for each in status(spark, "stages"))


def without_places(profile):
    """Rows are numbered within their partitions."""
    report = profile.to_dict()
    for rejection in report["rejections"]:
        del rejection["first"]
    return report


def test_any_partitioning_and_nested_columns_give_the_same(frame, table):
    options = {"capacity": 100, "partitions": 8, "asset": False, "resolutions": [7, 9]}
    expected = hs.profile(table, 30, **options).to_dict()["resolutions"]
    position = functions.struct(frame.lat.cast("decimal(9,6)").alias("lat"), "lon")
    nested = frame.select(position.alias("position"), frame.time.alias("event.time"))
    # Five windows into seven partitions leaves some of them empty.
    skewed = nested.repartition(7, functions.minute("`event.time`"))
    found = hexshift.spark.profile(skewed, 30, merge_tasks=2, **options)
    assert found.to_dict()["resolutions"] == expected


def test_the_manual_s_example(spark, table, tmp_path):
    pq.write_table(table[:1000], tmp_path / "part.parquet")
    example = block_with("python", "hexshift.spark").replace("s3a://lake/positions", str(tmp_path))
    assert "://" not in example
    names = {"spark": spark}
    exec(example, names)
    assert names["profiles"].events == 999
