/* The sentences that follow the choice, and the command to run next. */
#include <math.h>
#include <stdio.h>

#include "profile/study.h"
#include "profile/verdict.h"

static hxs_status on_point_source(const hxs_study *study, hxs_error *err) {
    hxs_profile_result *result = study->result;
    const hxs_composite *composite = &result->composite;
    const char *part = result->options.assets == HXS_ASSETS_LABELS ? "value" : "asset";
    if (composite->salts)
        return hxs_say(&result->advice, err,
                       "Salt %s cell%s of resolution %d into %s keys: replayed on the sample's own "
                       "%ss, the hottest key then peaks at %s/s. The cost is that a salted cell's "
                       "events no longer share a partition, so they lose their common order.",
                       HXS_COUNTED(composite->salt_count), composite->resolution,
                       HXS_NUMBER(composite->salted_keys), part,
                       HXS_NUMBER(composite->hottest_rate));
    if (composite->chatty_asset && composite->chatty_asset[0])
        return hxs_say(&result->advice, err,
                       "Salting cannot split it: the %s \"%s\" alone sends %s/s. Slow it down, or "
                       "salt on another column with --salt-by.",
                       part, composite->chatty_asset, HXS_NUMBER(composite->chatty_rate));
    if (composite->chatty_asset)
        return hxs_say(&result->advice, err,
                       "Salting cannot split it: rows with no %s share a bucket, and alone send "
                       "%s/s. Salt on another column with --salt-by.",
                       part, HXS_NUMBER(composite->chatty_rate));
    if (hxs_study_has_assets(study))
        return hxs_say(&result->advice, err,
                       "No salting by %s stays within %s keys. Raise --max-cells, or salt on a "
                       "column with more values with --salt-by.",
                       part, HXS_NUMBER(result->limits.max_cells));
    const hxs_resolution_profile *finest = &result->resolutions[result->resolution_count - 1];
    return hxs_say(&result->advice, err,
                   "That cell needs at least %s buckets. To have them worked out and proved, name "
                   "the asset column with --asset, or another column with --salt-by.",
                   HXS_NUMBER(ceil(finest->hottest_rate / result->limit_per_s)));
}

#define AMPLE_HEADROOM 1.2

static hxs_status on_partitions(hxs_profile_result *result, hxs_error *err) {
    const hxs_recommendation *plan = &result->recommendation;
    const hxs_profile_options *options = &result->options;
    if (plan->resolution == HXS_NO_RESOLUTION) {
        bool searched =
            result->composite.salts || (result->choice.cause != HXS_CAUSE_POINT_SOURCE &&
                                        result->choice.cause != HXS_CAUSE_TOO_MANY_CELLS);
        return searched ? hxs_say(&result->advice, err,
                                  "No practical number of partitions holds, because the hottest "
                                  "keys leave no room for others. Consumers need more capacity.")
                        : HXS_OK;
    }
    char consumers[64] = "";
    if (options->consumers)
        snprintf(consumers, sizeof consumers, " and %s consumer%s", HXS_COUNTED(plan->consumers));
    char growth[64];
    if (plan->headroom < 2)
        snprintf(growth, sizeof growth, "by %.0f%%", floor(100 * (plan->headroom - 1) + 1e-6));
    else
        snprintf(growth, sizeof growth, "%s times", HXS_NUMBER(plan->headroom));
    HXS_TRY(hxs_say(
        &result->advice, err,
        "Use resolution %d%s with %s partition%s%s: replayed through %s, the busiest "
        "%s peaks at %s/s, so traffic can grow %s before it passes %s/s.",
        plan->resolution, plan->salted ? ", salted," : "", HXS_COUNTED(plan->partitions), consumers,
        hxs_partitioner_name(options->partitioner), options->consumers ? "consumer" : "partition",
        HXS_NUMBER(plan->hottest_rate), growth, HXS_NUMBER(result->limit_per_s)));
    if (plan->headroom < AMPLE_HEADROOM)
        HXS_TRY(hxs_say(&result->advice, err,
                        "That is little room. For a plan that also holds with half "
                        "as much traffic again, profile with --scale %.6g.",
                        1.5 * options->scale));
    if (options->partitions && plan->partitions > options->partitions)
        return hxs_say(&result->advice, err,
                       "Adding partitions moves keys too: most cells will hash to another "
                       "partition, so their order breaks once and state held by partition moves.");
    return HXS_OK;
}

static hxs_status on_assets(hxs_profile_result *result, hxs_error *err) {
    const hxs_asset_profile *assets = &result->assets;
    const hxs_resolution_profile *row = hxs_profile_at(result, result->recommendation.resolution);
    if (row && assets->hop_steps)
        HXS_TRY(hxs_say(&result->advice, err,
                        "At resolution %d on %s partition%s an asset changes partition on %s%% of "
                        "its events, %s times an hour, and each change can reorder them.",
                        row->resolution, HXS_COUNTED(row->partitions.count),
                        HXS_NUMBER(100 * row->partition_hop_share),
                        HXS_NUMBER(row->partition_hops_per_hour)));
    if (assets->count == 0)
        return HXS_OK;
    return hxs_say(
        &result->advice, err, "Keyed by asset, the busiest %s would peak at %s/s%s",
        assets->consumers.count ? "consumer" : "partition",
        HXS_NUMBER(fmax(assets->partitions.hottest_rate, assets->consumers.hottest_rate)),
        assets->fits ? ", which fits and keeps each asset in order. That serves better "
                       "unless a consumer must see all of a cell's events."
                     : ", which does not fit.");
}

static hxs_status on_current(hxs_profile_result *result, hxs_error *err) {
    const hxs_resolution_profile *row = hxs_profile_at(result, result->options.current);
    if (!row)
        return HXS_OK;
    if (!row->fits && row->headroom >= 1)
        return hxs_say(&result->advice, err,
                       "The current resolution, %d, no longer fits: it has %s active cells.",
                       row->resolution, HXS_NUMBER(row->active_cells));
    if (!row->fits)
        return hxs_say(&result->advice, err,
                       "The current resolution, %d, no longer fits: it peaks at %s/s.",
                       row->resolution, HXS_NUMBER(hxs_binding_rate(row)));
    if (result->choice.resolution < row->resolution)
        return hxs_say(&result->advice, err,
                       "The current resolution, %d, fits, but the coarser %d would do.",
                       row->resolution, result->choice.resolution);
    return hxs_say(&result->advice, err, "The current resolution, %d, still fits.",
                   row->resolution);
}

/* The next command is one command, to be pasted as it is. Any other step is a sentence. */
static hxs_status on_next_steps(hxs_profile_result *result, hxs_error *err) {
    const hxs_profile_options *options = &result->options;
    const hxs_recommendation *plan = &result->recommendation;
    char *out = result->next_command;
    size_t size = sizeof result->next_command;
    bool is_live = options->current != HXS_NO_RESOLUTION;
    if (plan->resolution == HXS_NO_RESOLUTION)
        return HXS_OK;
    if (!is_live) {
        bool usual = options->partitioner == HXS_PARTITIONER_MURMUR2;
        snprintf(out, size, "hexshift init --store STORE --resolution %d%s%s", plan->resolution,
                 usual ? "" : " --partitioner ",
                 usual ? "" : hxs_partitioner_name(options->partitioner));
        HXS_TRY(hxs_say(&result->advice, err,
                        "If the stream is already live at another resolution, move it with "
                        "`hexshift migrate start --store STORE --to %d`.",
                        plan->resolution));
    } else if (options->current != plan->resolution) {
        snprintf(out, size, "hexshift migrate start --store STORE --to %d", plan->resolution);
    } else if (plan->salted) {
        snprintf(out, size, "hexshift layout apply --store STORE PROFILE.json");
    }
    if (!plan->salted)
        return HXS_OK;
    return hxs_say(&result->advice, err,
                   "To salt, save this profile with --json, and run `hexshift layout apply --store "
                   "STORE PROFILE.json` once the store is at, or moving to, resolution %d.",
                   plan->resolution);
}

hxs_status hxs_study_advise(hxs_study *study, hxs_error *err) {
    hxs_profile_result *result = study->result;
    HXS_TRY(on_current(result, err));
    if (result->choice.cause == HXS_CAUSE_POINT_SOURCE)
        HXS_TRY(on_point_source(study, err));
    if (result->choice.cause == HXS_CAUSE_TOO_MANY_CELLS)
        HXS_TRY(hxs_say(&result->advice, err,
                        "Raise --max-cells if your state and monitoring can carry that many, or "
                        "give consumers the capacity for a coarser resolution."));
    HXS_TRY(on_partitions(result, err));
    HXS_TRY(on_assets(result, err));
    return on_next_steps(result, err);
}
