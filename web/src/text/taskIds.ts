import type { Parent, Root } from "mdast";
import { findAndReplace } from "mdast-util-find-and-replace";

const ID = "t_[0-9a-hjkmnp-tv-z]{12}";

/** An id that stands alone, and is not part of a path or a branch name. */
export const TASK_ID_IN_TEXT = new RegExp(`(?<![\\w/-])(${ID})(?![\\w/-])`, "g");

export const isTaskId = (text: unknown): text is string => typeof text === "string" && new RegExp(`^${ID}$`).test(text);

const ID_IN_BRACKETS = new RegExp(`^ \\((${ID})\\)`);

/** Agents write "**Title** (id)". The title goes along with the id, so that a chip need not repeat it. */
function joinTitles(parent: Parent) {
  parent.children.forEach((node, index) => {
    const next = parent.children[index + 1];
    const title = node.type === "strong" && node.children.length === 1 ? node.children[0] : undefined;
    const [brackets, id] = (next?.type === "text" && ID_IN_BRACKETS.exec(next.value)) || [];
    if (title?.type === "text" && next?.type === "text" && brackets && id) {
      parent.children[index] = { type: "inlineCode", value: id, data: { hProperties: { title: title.value } } };
      next.value = next.value.slice(brackets.length);
    } else if ("children" in node && node.type !== "link") {
      joinTitles(node);
    }
  });
}

/** Turns bare ids into inline code, so that one rule makes chips of both them and ids in backticks. */
export const remarkTaskIds = () => (tree: Root) => {
  joinTitles(tree);
  findAndReplace(tree, [TASK_ID_IN_TEXT, (value: string) => ({ type: "inlineCode", value })], {
    ignore: ["link", "linkReference"],
  });
};
