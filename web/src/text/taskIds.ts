import type { Root } from "mdast";
import { findAndReplace } from "mdast-util-find-and-replace";

const ID = "t_[0-9a-hjkmnp-tv-z]{12}";

/** An id that stands alone, and is not part of a path or a branch name. */
export const TASK_ID_IN_TEXT = new RegExp(`(?<![\\w/-])(${ID})(?![\\w/-])`, "g");

export const isTaskId = (text: unknown): text is string => typeof text === "string" && new RegExp(`^${ID}$`).test(text);

/** Turns bare ids into inline code, so that one rule makes chips of both them and ids in backticks. */
export const remarkTaskIds = () => (tree: Root) =>
  findAndReplace(tree, [TASK_ID_IN_TEXT, (value: string) => ({ type: "inlineCode", value })], {
    ignore: ["link", "linkReference"],
  });
