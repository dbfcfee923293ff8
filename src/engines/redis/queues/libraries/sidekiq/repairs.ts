import { withMember } from "../../../json/text.ts";
import type { Repairs } from "../../library.ts";
import { combine, doing, pushing, taking } from "../../repair/step.ts";
import { asString, parseObject, toBytes, toText } from "../../stored-values.ts";
import { describe, SHARED_SETS } from "./jobs.ts";

export const repairs: Repairs = {
  places: ({ key, prefix }) => ({
    failed: [{ key: prefix + SHARED_SETS.failed }],
    retry: [{ key: prefix + SHARED_SETS.retry }],
    delayed: [{ key: prefix + SHARED_SETS.delayed }],
    waiting: [{ key, takenFrom: "right" }],
  }),
  retries: ["failed", "retry", "delayed"],
  idOf({ name }, member) {
    const { jid, queue } = parseObject(member);
    return queue === toText(name) ? toBytes(asString(jid) ?? "") : undefined;
  },
  describe: async (_, { member }, { now }) => describe(parseObject(member), "failed", now),
  async retry({ key, name, prefix }, job, { now }) {
    const { args, created_at: created, retry_count: retries, ...others } = parseObject(job.member);
    // The job is edited as text, since its arguments may hold integers that parsing would round.
    let text = toText(job.member);
    if (!Array.isArray(args) || !asString(others.class) || !job.id || toBytes(text) !== job.member) {
      return { skip: "It is not a Sidekiq job as we know them." };
    }
    // Version 8 counts in milliseconds. A try by hand does not use up a retry.
    text = withMember(text, ["enqueued_at"], Number(created) > 1e12 ? String(now) : (now / 1000).toFixed(3)).text;
    if (typeof retries === "number") text = withMember(text, ["retry_count"], String(retries - 1)).text;
    return combine(pushing(key, "left", toBytes(text)), taking(job), doing([["SADD", `${prefix}queues`, name]]));
  },
  remove: async (_, job) => taking(job),
};
