import "./text.css";
import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { TaskChip } from "../tasks/TaskChip";
import { ErrorBoundary } from "../ui/ErrorBoundary";
import { PlainText } from "./PlainText";
import { isTaskId, remarkTaskIds } from "./taskIds";

/** Parsing more would freeze the page. */
const LONGEST_MARKDOWN = 100_000;

/** Anything but a web or mail address stays text: a relative link would act on the yard itself. */
function OutsideLink({ href, children }: { href?: string; children?: ReactNode }) {
  if (!href || !/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

const components: Components = {
  a: OutsideLink,
  // Loading an image would tell its host whatever an agent put in the URL.
  img: ({ src, alt }) => <OutsideLink href={src}>[image{alt && `: ${alt}`}]</OutsideLink>,
  code: ({ children, title }) =>
    isTaskId(children) ? <TaskChip id={children} calledAs={title} /> : <code>{children}</code>,
};

const plugins = [remarkGfm, remarkTaskIds];

/** For untrusted text. HTML in it shows as text. */
export const Markdown = memo(({ text }: { text: string }) => {
  const plain = <PlainText text={text} />;
  if (text.length > LONGEST_MARKDOWN) return plain;
  return (
    // Deep enough nesting overflows the parser's stack.
    <ErrorBoundary fallback={plain}>
      <div className="markdown">
        <ReactMarkdown remarkPlugins={plugins} components={components}>
          {text}
        </ReactMarkdown>
      </div>
    </ErrorBoundary>
  );
});
