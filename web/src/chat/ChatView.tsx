import "./chat.css";
import { Hourglass, MessageCircleQuestion } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { isTask, useChat } from "../live/chats";
import { Markdown } from "../text/Markdown";
import { Transcript, type TranscriptHandle } from "../transcript/Transcript";
import { Note } from "../ui/Note";
import { Composer } from "./Composer";
import { QuickReplies } from "./QuickReplies";

type Props = { id: string; placeholder: string; empty?: ReactNode };

/** The conversation with the Coordinator, a Captain or a task. */
export function ChatView({ id, placeholder, empty }: Props) {
  // A manager has no state until it is first spoken to.
  const chat = useChat(id);
  const question = isTask(chat) ? chat.question : null;
  const transcript = useRef<TranscriptHandle>(null);
  const showLatest = () => transcript.current?.showLatest();
  return (
    <>
      <Transcript ref={transcript} id={id} chat={chat} empty={empty} />
      <div className="chat-foot column">
        {question && (
          <section className="question" aria-label="Question for you">
            <Note tone="warn" icon={<MessageCircleQuestion />} title="Waiting for your answer">
              <Markdown text={question.text} />
              <QuickReplies key={question.text} chat={id} replies={question.options} onSend={showLatest} />
            </Note>
          </section>
        )}
        {chat?.waiting && (
          <section aria-label="Why it waits">
            <Note role="status" icon={<Hourglass />} title={chat.waiting.reason}>
              {chat.waiting.fix}
            </Note>
          </section>
        )}
        <Composer
          id={id}
          chat={chat}
          placeholder={question ? "Answer in your own words" : placeholder}
          onSend={showLatest}
        />
      </div>
    </>
  );
}
